"""The events and the one pure fold. Nothing here touches Redis, a clock or a model."""
