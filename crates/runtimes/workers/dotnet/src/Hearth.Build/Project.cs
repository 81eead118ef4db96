using System.Xml;
using System.Xml.Linq;

namespace Hearth.Build;

/// <summary>A file of MSBuild's.</summary>
internal sealed record Project(string File, XElement Root)
{
    public bool IsTest => Named("PackageReference").Any(package => Include(package) == "Microsoft.NET.Test.Sdk");

    public static bool IsProject(string file) => Path.GetExtension(file) is ".csproj" or ".fsproj" or ".vbproj";

    public static string Include(XElement item) => item.Attribute("Include")?.Value.Replace('\\', '/') ?? "";

    /// <param name="name">For messages.</param>
    public static Project Read(string file, string name)
    {
        try
        {
            var text = System.IO.File.ReadAllText(file).TrimStart();
            return new Project(file, XElement.Parse(text, LoadOptions.PreserveWhitespace));
        }
        catch (XmlException error)
        {
            throw new BuildException($"{name} is not valid XML: {error.Message}");
        }
    }

    /// <summary>For source with none: all its files, with the assemblies that lie among them.</summary>
    public static Project Default(Source source)
    {
        var language = source.Language();
        var assemblies = source.WithExtension("dll")
            .Select(file => new XElement("Reference", new XAttribute("Include", file)));
        // F# compiles only the files that are listed.
        var listed = source.WithExtension("fs")
            .Select(file => new XElement("Compile", new XAttribute("Include", source.Relative(file))));
        return new Project(
            Path.Join(source.Folder, $"project.{language}proj"),
            new XElement(
                "Project",
                new XAttribute("Sdk", "Microsoft.NET.Sdk"),
                new XElement("PropertyGroup", new XElement("TargetFramework", Sdk.Framework)),
                new XElement("ItemGroup", assemblies, language == "fs" ? listed : null)));
    }

    /// <summary>The properties or items of that name, in a list that outlasts changes.</summary>
    public List<XElement> Named(string name) => [.. Root.Descendants().Where(element => element.Name.LocalName == name)];

    public IEnumerable<string> ReferencedProjects() =>
        Named("ProjectReference").Select(reference => Path.GetFullPath(Include(reference), Path.GetDirectoryName(File)!));

    public void Save() => System.IO.File.WriteAllText(File, Root.ToString(SaveOptions.DisableFormatting));
}
