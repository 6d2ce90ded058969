"""From texts to feature vectors, and from many features to few."""

from hierjax.text.gain import hierarchical_gain, information_gain
from hierjax.text.latent import latent_basis
from hierjax.text.tfidf import fit_tfidf

__all__ = ["fit_tfidf", "hierarchical_gain", "information_gain", "latent_basis"]
