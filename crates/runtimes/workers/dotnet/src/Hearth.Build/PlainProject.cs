using System.Xml.Linq;

namespace Hearth.Build;

/// <summary>A C# project so simple that the compiler alone can build it, several times sooner than MSBuild.</summary>
internal sealed record PlainProject(
    string AssemblyName, List<string> Files, List<string> References, Dictionary<string, string> Properties)
{
    /// <summary>Returns null if the project has anything that is not understood here.</summary>
    public static PlainProject? From(Project project, Source source)
    {
        var root = project.Root;
        var properties = root.Elements("PropertyGroup").Elements().ToList();
        var items = root.Elements("ItemGroup").Elements().ToList();
        var isPlain = project.File.EndsWith(".csproj", StringComparison.Ordinal)
            && root.Attributes().ToList() is [{ Name.LocalName: "Sdk", Value: "Microsoft.NET.Sdk" }]
            && root.Elements().All(it => it is { Name.LocalName: "PropertyGroup" or "ItemGroup", HasAttributes: false })
            && properties.All(it => !it.HasAttributes && IsUnderstood(it.Name.LocalName, it.Value.Trim()))
            && items.All(IsAssemblyByPath)
            && !source.WithExtension("resx").Any();
        if (!isPlain)
        {
            return null;
        }
        var values = new Dictionary<string, string>();
        properties.ForEach(property => values[property.Name.LocalName] = property.Value.Trim());
        var folder = Path.GetDirectoryName(project.File) + "/";
        return new PlainProject(
            values.GetValueOrDefault("AssemblyName") ?? Path.GetFileNameWithoutExtension(project.File),
            [.. source.WithExtension("cs").Where(file => file.StartsWith(folder, StringComparison.Ordinal))],
            [.. items.Select(Project.Include)],
            values);
    }

    private static bool IsUnderstood(string property, string value) => (property, value) switch
    {
        ("TargetFramework", var framework) => framework == Sdk.Framework,
        ("OutputType", "Library") or ("EnableDefaultCompileItems", "true") or ("RootNamespace", _) => true,
        ("Nullable" or "ImplicitUsings", "enable" or "disable") => true,
        ("AssemblyName" or "LangVersion", [_, ..] name) =>
            name.All(letter => char.IsLetterOrDigit(letter) || letter is '.' or '-' or '_'),
        _ => false,
    };

    /// <summary>As <see cref="Project.Default"/> names them.</summary>
    private static bool IsAssemblyByPath(XElement item) =>
        item is { Name.LocalName: "Reference", HasElements: false }
        && item.Attributes().Count() == 1
        && Path.IsPathRooted(Project.Include(item));
}
