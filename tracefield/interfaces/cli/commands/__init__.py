"""Each module adds its commands to `cli`, and imports what is slow only inside them."""
