"""Training: recipes, networks, fitting and export. Nothing at run time imports this package."""
