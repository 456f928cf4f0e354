"""Take each gap apart: `probe` runs the networks again on altered crops, and `explain` weighs the evidence."""
