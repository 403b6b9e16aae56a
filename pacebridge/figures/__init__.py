"""The one look of all figures, and the kinds of figure that stages share."""
