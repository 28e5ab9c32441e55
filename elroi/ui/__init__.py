"""Streamlit components and Plotly figures."""
