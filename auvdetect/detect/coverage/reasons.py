"""Why seabed was not searched, in words for an operator."""

MEANINGS = {
    "nadir": "The seabed under the vehicle is seen too steeply to show shadows",
    "turn": "The turn stretches or squeezes the picture too much",
    "lost pings": "Pings are missing or blank",
    "lost bottom": "The seabed could not be tracked",
    "dense clutter": "An object would not stand out",
    "large shadow": "The seabed is hidden, or its echo is too faint",
    "short stretch": "Too few pings lie between two gaps to hold an object and its surroundings",
    "side missing": "The sonar sent nothing for this side",
    "too coarse": "Pings or samples are more than 0.5 m apart",
    "overload": "The daemon dropped the pings, as it had fallen behind",
    "crash": "The daemon stopped before it had searched the pings",
    "detector fault": "The daemon could not process the pings",
}
