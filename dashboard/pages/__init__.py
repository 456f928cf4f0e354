"""Page layouts. The `_page` suffix keeps Streamlit from running one by itself when its address is opened first."""
