"""Map files and tables: task areas, lists of contacts, routes and exports."""
