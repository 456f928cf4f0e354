"""The Streamlit app. It reads through `pipeline.store` and imports neither torch nor OpenCV."""
