"""McKibben muscles: their force laws and their volume."""
