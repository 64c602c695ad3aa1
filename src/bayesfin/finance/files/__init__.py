"""Reading price files. The first rows show the layout, and pandas parses the rest."""
