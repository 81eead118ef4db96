namespace Hearth.Build;

/// <summary>The user's files.</summary>
internal sealed class Source
{
    private static readonly string[] Languages = ["cs", "fs", "vb"];

    public Source(string folder)
    {
        Folder = Path.TrimEndingDirectorySeparator(Path.GetFullPath(folder));
        Files = [.. Below(Folder).Order(StringComparer.Ordinal)];
    }

    public string Folder { get; }

    /// <summary>Without hidden ones, or what earlier builds left.</summary>
    public List<string> Files { get; }

    public string Relative(string file) => Path.GetRelativePath(Folder, file);

    public IEnumerable<string> WithExtension(string extension) =>
        Files.Where(file => Path.GetExtension(file) == $".{extension}");

    public string? Language() => Languages.FirstOrDefault(language => WithExtension(language).Any());

    /// <summary>Kubeless writes an empty project for a function with no dependencies.</summary>
    public List<Project> Projects() =>
        [.. Files.Where(file => Project.IsProject(file) && !string.IsNullOrWhiteSpace(File.ReadAllText(file))).Select(Read)];

    /// <summary>The files that MSBuild adds to projects by itself.</summary>
    public IEnumerable<Project> SharedSettings() => Files
        .Where(file => Path.GetFileName(file)
            is "Directory.Build.props" or "Directory.Build.targets" or "Directory.Packages.props")
        .Select(Read);

    private Project Read(string file) => Project.Read(file, Relative(file));

    private static IEnumerable<string> Below(string folder)
    {
        var visible = new EnumerationOptions { AttributesToSkip = FileAttributes.Hidden };
        var files = Directory.GetFiles(folder, "*", visible);
        var folders = new DirectoryInfo(folder).GetDirectories("*", visible)
            .Where(child => child.Name is not ("bin" or "obj") && child.LinkTarget is null);
        return files.Concat(folders.SelectMany(child => Below(child.FullName)));
    }
}
