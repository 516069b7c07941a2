shaper_layer(passes shaper_ir)
