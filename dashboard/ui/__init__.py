"""Streamlit's side of every page: its address, widgets and sign-in."""
