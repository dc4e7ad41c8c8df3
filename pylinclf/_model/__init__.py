"""Fitted models as plain records: all that searches, files and exports see of a fit."""
