"""The instructor's tools: the plan, the morning's check, the view of the class, and marking."""
