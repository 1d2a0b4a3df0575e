"""The command that writes depth for images, videos and cameras."""
