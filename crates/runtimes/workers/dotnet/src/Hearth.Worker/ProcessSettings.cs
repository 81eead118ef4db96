namespace Hearth.Worker;

/// <summary>Gives a process that started with no function that function's settings.</summary>
internal static class ProcessSettings
{
    public static void Apply(LoadOrder order)
    {
        foreach (var (name, value) in order.Variables)
        {
            // .NET keeps a copy of the environment, which native libraries do not read.
            Environment.SetEnvironmentVariable(name, value);
            Libc.SetVariable(name, value);
        }
        if (order.MemoryLimit is { } bytes && !order.Variables.Keys.Any(IsHeapLimit))
        {
            LimitHeap(bytes);
        }
    }

    private static bool IsHeapLimit(string variable) => variable.Contains("_GCHeapHardLimit");

    /// <summary>To the share that .NET takes of a container's limit when it can see one.</summary>
    private static void LimitHeap(ulong memoryLimit)
    {
        const ulong SmallestHeap = 20 << 20;
        AppContext.SetData("GCHeapHardLimit", Math.Max(memoryLimit / 4 * 3, SmallestHeap));
        GC.RefreshMemoryLimit();
    }
}
