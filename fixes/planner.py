def plan(*a): return None
