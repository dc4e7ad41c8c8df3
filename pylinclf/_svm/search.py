SVCCV = None
