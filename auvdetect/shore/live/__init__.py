"""`auvdetect watch`: the report's own page, fed as a dive goes on.

links        follow the daemon and the pilot, or a file of modem messages
mission      holds one mission's records, within limits
daemon_view  makes the page's data and status from those; `modem_view` does so from the modem's messages
status       what the strip over the page says: the state, the alarms, and how old they are
pieces       cuts the page's data up, so that a browser fetches only what has changed
verdicts     keeps the operator's verdicts in a review file
server       answers the browser
watch        runs all of these
"""
