"""Text-dependent identification by four features (Soma, Mizutani and Arai, 2014)."""
