"""Reading, cropping and measuring photographs and masks."""
