"""Maximum margin regression (Szedmak, Saunders, Shawe-Taylor and Rousu), in its three phases.

`embedding` turns outputs into vectors, `training` and `dual` find W and b for any vectors, and `scorer` finds
the outputs that best fit W phi(x) + b. They meet in `LabelVectors`.
"""
