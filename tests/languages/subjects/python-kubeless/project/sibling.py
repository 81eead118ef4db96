TEXT = "from another file"
