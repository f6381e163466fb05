"""Draw a box around each detected call, in time and frequency.

A scan keeps a sketch (a coarse spectrogram) of each window that reaches the score floor. `sounds` finds what
stands out from the background of the sketches. `regions` describes where the model detected each class, and
`choose` picks the sounds in those regions that are its calls. `boxer` runs these steps.
"""
