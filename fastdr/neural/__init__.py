"""Maps that are learnt: the self-organising map and the autoencoder."""
