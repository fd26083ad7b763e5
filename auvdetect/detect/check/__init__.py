"""The detector's check of itself, which gives each searched band its Pd.

1. `excerpts` keeps a copy of some stretches of the latest pings.
2. `planted` draws reference mines into such a copy and searches it.
3. `estimate` corrects what the model's predictor expects by what became of those mines.
4. `rater` takes coverage records and excerpts in an order that only the pings decide, and does the work in short steps.
"""
