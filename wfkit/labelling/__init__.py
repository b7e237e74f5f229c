"""Which tickets people should label, and the threshold that their answers certify."""
