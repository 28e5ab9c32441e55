"""`elroi chat`: a conversation with a squad in a terminal."""
