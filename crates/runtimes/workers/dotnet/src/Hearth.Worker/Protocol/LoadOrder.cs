using System.Text.Json;

namespace Hearth.Worker;

/// <summary>The payload of LOAD.</summary>
internal sealed record LoadOrder(
    string Convention,
    string Code,
    string Entrypoint,
    Dictionary<string, string> Variables,
    ulong? MemoryLimit)
{
    public static LoadOrder Parse(ReadOnlyMemory<byte> json)
    {
        using var document = JsonDocument.Parse(json);
        var order = document.RootElement;
        var variables = new Dictionary<string, string>();
        foreach (var variable in order.GetProperty("env").EnumerateObject())
        {
            variables[variable.Name] = variable.Value.ToString();
        }
        var isLimited = order.TryGetProperty("memoryLimit", out var limit) && limit.ValueKind == JsonValueKind.Number;
        return new LoadOrder(
            order.GetProperty("convention").ToString(),
            order.GetProperty("code").ToString(),
            order.GetProperty("entrypoint").ToString(),
            variables,
            isLimited ? limit.GetUInt64() : null);
    }
}
