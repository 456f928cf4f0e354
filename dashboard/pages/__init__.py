"""Page layouts, each named after its address.

If a server's first visitor follows a link to a page, Streamlit runs that file instead of app.py. So each ends by
starting the app.
"""
