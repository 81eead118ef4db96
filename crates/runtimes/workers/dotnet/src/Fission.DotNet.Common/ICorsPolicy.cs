namespace Fission.DotNet.Common;

/// <summary>The parameter of a function's optional static method <c>SetCorsPolicy</c>.</summary>
public interface ICorsPolicy
{
    void WithOrigin(string[] origin);
    void WithMethod(string[] method);
    void WithHeader(string[] header);
    void AllowAnyOrigin();
    void AllowAnyMethod();
    void AllowAnyHeader();
    void AllowCredentials();
}
