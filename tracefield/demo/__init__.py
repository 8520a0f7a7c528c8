"""`tracefield demo`: a code review by scripted agents."""
