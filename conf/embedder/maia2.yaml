_target_: chessdiff.model.Maia2Trunk
checkpoint: ???  # the makers' rapid_model.pt or blitz_model.pt
width: ${width}
strengths: [1550]  # both players' rating; with several, the embeddings are averaged
