using System.Reflection;
using System.Runtime.Loader;

namespace Hearth.Worker;

/// <summary>Where a function's assemblies live, apart from the worker's.</summary>
internal sealed class FunctionContext(string mainAssembly) : AssemblyLoadContext("function")
{
    /// <summary>The paths of the frameworks' assemblies and the worker's, by name.</summary>
    private static readonly Dictionary<string, string> Platform =
        ((string)AppContext.GetData("TRUSTED_PLATFORM_ASSEMBLIES")!)
        .Split(Path.PathSeparator, StringSplitOptions.RemoveEmptyEntries)
        .DistinctBy(Path.GetFileNameWithoutExtension)
        .ToDictionary(path => Path.GetFileNameWithoutExtension(path));

    private readonly string _folder = Path.GetDirectoryName(mainAssembly)!;

    /// <summary>It is slow to make, and needed only for assets that depend on the system.</summary>
    private readonly Lazy<AssemblyDependencyResolver> _resolver = new(() => new AssemblyDependencyResolver(mainAssembly));

    /// <summary>Objects of these assemblies pass between worker and function, so both must use one copy.</summary>
    public static bool IsAlwaysShared(string name) =>
        name is "Fission.DotNet.Common" or "Kubeless.Functions"
            or "Microsoft.Extensions.DependencyInjection.Abstractions" or "Microsoft.Extensions.Primitives"
        || (name.StartsWith("Microsoft.AspNetCore.", StringComparison.Ordinal) && Platform.ContainsKey(name));

    /// <summary>A function's copy of a framework's assembly counts only if it is newer, as in an application.</summary>
    public static bool IsSuperseded(string file) =>
        Platform.TryGetValue(Path.GetFileNameWithoutExtension(file), out var platforms)
        && AssemblyName.GetAssemblyName(file).Version <= AssemblyName.GetAssemblyName(platforms).Version;

    protected override Assembly? Load(AssemblyName wanted)
    {
        var name = wanted.Name!;
        if (IsAlwaysShared(name))
        {
            // Without the version, so that whichever the function was compiled against will do.
            return Default.LoadFromAssemblyName(new AssemblyName(name));
        }
        var file = Path.Join(_folder, wanted.CultureName, name + ".dll");
        if (Directory.Exists(Path.Join(_folder, "runtimes")))
        {
            file = _resolver.Value.ResolveAssemblyToPath(wanted) ?? file;
        }
        if (File.Exists(file) && !IsSuperseded(file))
        {
            return LoadFromAssemblyPath(file);
        }
        return name == "System.Runtime" && wanted.Version?.Major > Environment.Version.Major
            ? throw new LoadException(
                $"the function was compiled for .NET {wanted.Version.Major}, and this is .NET {Environment.Version}: "
                + $"build it for net{Environment.Version.Major}.0")
            : null;
    }

    protected override nint LoadUnmanagedDll(string name) =>
        _resolver.Value.ResolveUnmanagedDllToPath(name) is { } file ? LoadUnmanagedDllFromPath(file) : 0;
}
