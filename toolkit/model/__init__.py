"""A trained model: its folder, loading, predicting, and the public Backbone."""
