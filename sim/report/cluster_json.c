#include "report/cluster_json.h"

#include "base/number.h"

static json_t *link_of(const struct result *result, size_t index)
{
    const struct link_row *link = &result->cluster.links.items[index];
    return json_pack("{ss ss sI sf sf sf}", "name", link->name, "kind", link->kind, "count",
                     (json_int_t)link->count, "bytes", number_shortened(link->bytes), "peak_gbs",
                     number_shortened(link->peak / 1e9), "utilization",
                     link_utilization(link, result->total.time));
}

static json_t *device_of(const struct result *result, size_t index)
{
    const struct device_row *row = &result->cluster.devices.items[index];
    return json_pack("{sI sI sf sf sf sf}", "device", (json_int_t)row->device, "count",
                     (json_int_t)row->count, "compute_us", reported_us(row->compute),
                     "exposed_comm_us", reported_us(row->exposed), "idle_us",
                     reported_us(row->idle), "overlapped_comm_us", reported_us(row->overlapped));
}

static json_t *span_of(const struct result *result, size_t index)
{
    const struct span *span = &result->cluster.spans.items[index];
    return json_pack("{sI sI ss ss sf sf}", "device", (json_int_t)span->device, "stream",
                     (json_int_t)span->stream, "kind", span_kind_names[span->kind], "name",
                     span->name, "start_us", reported_us(span->start), "end_us",
                     reported_us(span->end));
}

static json_t *array_of(const struct result *result, size_t count,
                        json_t *(*item)(const struct result *, size_t))
{
    json_t *array = json_array();
    for (size_t i = 0; array && i < count; i++)
        array = json_with_item(array, item(result, i));
    return array;
}

json_t *json_cluster(const struct result *result)
{
    const struct cluster_stats *cluster = &result->cluster;
    const struct collective_totals *totals = &cluster->collectives;
    if (!cluster->gpus)
        return json_null();
    return json_pack("{ss? ss? so so so sI}", "algorithm",
                     *totals->algorithm ? totals->algorithm : NULL, "protocol",
                     *totals->protocol ? totals->protocol : NULL, "links",
                     array_of(result, cluster->links.count, link_of), "devices",
                     array_of(result, cluster->devices.count, device_of), "spans",
                     array_of(result, cluster->spans.count, span_of), "spans_left_out",
                     (json_int_t)cluster->spans_left_out);
}
