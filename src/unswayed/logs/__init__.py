"""From a user's file or frame to typed rows with known roles."""
