/* The prices of European call and put options. fused.py has the same arithmetic in NumPy. */
float normal_cdf(float d)
{
    const float scale = 0.39894228f; /* of the density */
    float k = (1 / 0.2316419f) / (1 / 0.2316419f + fabs(d));
    float series = k * (scale * 0.31938153f + k * (scale * -0.356563782f +
                   k * (scale * 1.781477937f + k * (scale * -1.821255978f +
                   k * (scale * 1.330274429f)))));
    float tail = exp(-0.5f * d * d) * series;
    return d > 0 ? 1.0f - tail : tail;
}

kernel void black_scholes(float rate, float volatility, global const float *spot,
                          global const float *strike, global const float *years,
                          global float *call, global float *put)
{
    size_t i = get_global_id(0);
    float s = spot[i];
    float x = strike[i];
    float t = years[i];
    float spread = volatility * sqrt(t);
    float d1 = (log(s / x) + (rate + 0.5f * volatility * volatility) * t) / spread;
    float discounted = x * exp(-rate * t);
    float price = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    call[i] = price;
    put[i] = price - s + discounted;
}
