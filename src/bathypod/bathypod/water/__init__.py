"""What water does to one rigid shape: buoyancy, drag and added mass."""
