import gi

gi.require_version("Cameo", "1.0")
gi.require_version("GdkPixbuf", "2.0")
