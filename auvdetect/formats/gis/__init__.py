"""Map files: task areas and lists to read, and exports, routes and clearance maps to write.

`features` parses GeoJSON, KML and GPX, and `areas` and `lists` give what it finds a meaning. `exports` and `routes`
write through one module for each format.
"""
