"""What people see: templates, scripts and styles, served as they are."""
