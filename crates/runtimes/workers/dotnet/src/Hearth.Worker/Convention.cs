using Microsoft.AspNetCore.Http;

namespace Hearth.Worker;

/// <summary>A platform's way to find a function and call it.</summary>
/// <param name="SampleEntrypoint">Its function in Hearth.Rehearsal.</param>
internal sealed record Convention(string Name, string IdHeader, string SampleEntrypoint, Func<LoadOrder, RequestDelegate> Load)
{
    public static Convention Fission =>
        new("fission", "X-Fission-Request-Id", "", order => new FissionFunction(order).Handle);

    public static Convention Kubeless =>
        new("kubeless", "X-Request-Id", "Module.Handler", order => new KubelessFunction(order).Handle);
}
