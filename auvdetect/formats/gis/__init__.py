"""Map files: task areas and lists to read, and exports, routes and clearance maps to write.

`map_files` reads the features of any map file, and `areas` and `lists` give them a meaning. `exports` and `routes`
write through one module for each format.
"""
