/* One epoch of online MultiHieron, reading H, in the given order: the benchmark's baseline.
 *
 * It does the work of hierjax.fit in the same layout: compressed sparse rows, and feature-major
 * weights whose rows are padded to STRIDE. That is set at compile time, as it is for XLA, so that
 * the scores stay in registers. `order` lists parents before their children.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* With this transformation, GCC 12 fails to vectorise the loops over a row: three times slower. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-loop-unroll-and-jam")
#endif

static void count_path(const int32_t *parents, int node, float *counts) {
    for (; node >= 0; node = parents[node]) counts[node] += 1;
}

void epoch(int rows, int nodes, const int32_t *starts, const int32_t *columns,
           const float *values, const float *squared_norms, const int32_t *parents,
           const int32_t *order, const uint8_t *labels, const uint8_t *candidates,
           float *restrict weights) {
    float scores[STRIDE], ranking[STRIDE], truth[STRIDE], predicted[STRIDE], change[STRIDE];
    for (int row = 0; row < rows; row++) {
        if (squared_norms[row] == 0) continue;
        for (int v = 0; v < STRIDE; v++) scores[v] = truth[v] = predicted[v] = 0;
        for (int at = starts[row]; at < starts[row + 1]; at++) {
            const float *w = weights + (size_t)columns[at] * STRIDE, value = values[at];
            for (int v = 0; v < STRIDE; v++) scores[v] += value * w[v];
        }

        int count = 0;
        for (int at = 0; at < nodes; at++) {
            int v = order[at];
            ranking[v] = scores[v] + (parents[v] < 0 ? 0 : ranking[parents[v]]);
            if (labels[(size_t)row * nodes + v]) count++, count_path(parents, v, truth);
        }
        for (int v = 0; v < nodes; v++) ranking[v] = candidates[v] ? ranking[v] : -INFINITY;
        while (count--) {
            int best = 0;
            float top = ranking[0];
            for (int v = 1; v < nodes; v++)
                if (ranking[v] > top) top = ranking[v], best = v;
            ranking[best] = -INFINITY;
            count_path(parents, best, predicted);
        }

        float distance = 0, margin = 0;
        for (int v = 0; v < STRIDE; v++) {
            change[v] = (truth[v] > 0) - (predicted[v] > 0);
            distance += fabsf(change[v]);
            margin += (truth[v] - predicted[v]) * scores[v];
        }
        float loss = sqrtf(distance) - margin;
        if (distance == 0 || loss <= 0) continue;
        for (int v = 0; v < STRIDE; v++) change[v] *= loss / (distance * squared_norms[row]);
        for (int at = starts[row]; at < starts[row + 1]; at++) {
            float *w = weights + (size_t)columns[at] * STRIDE, value = values[at];
            for (int v = 0; v < STRIDE; v++) w[v] += value * change[v];
        }
    }
}
