"""Running a cell under ShapeLens, and keeping its panel."""
