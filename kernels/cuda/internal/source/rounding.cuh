// The steps of fake quantization within a range. The intrinsics that end in _rn round as the definition does.
struct Steps {
  float limit, per_step, step;

  INLINE Steps(float range, float least, float limit) : limit(limit) {
    range = higher(range, least);
    per_step = __fdiv_rn(limit, range), step = __fdiv_rn(range, limit);
  }

  // Rounds a vector, of any float type, to one of the type Y.
  template <class Y = Values, class X> INLINE Y round(X x) const {
    return Y::of([&](int c) { return __fmul_rn(lower(higher(rintf(__fmul_rn(x[c], per_step)), -limit), limit), step); });
  }
};
