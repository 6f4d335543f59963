"""Controllers, monitors and estimators: plain classes, advanced by the time that they are given."""
