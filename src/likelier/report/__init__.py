"""Pictures of models, and the HTML reports."""
