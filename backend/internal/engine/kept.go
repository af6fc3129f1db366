package engine

import "pith/backend/internal/model"

// Shape returns the H, W and C of what Values gives for a value. A flat one may still have the shape of its map.
func (p *Predictor) Shape(name string) model.Shape { return p.layout[name].Shape }
