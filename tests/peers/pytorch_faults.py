def known_fault(recording, failure): return None
