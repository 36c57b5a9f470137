// Solve through an outside program with StellarSolver, as Ekos does, and print what it understood.
// Arguments: the programs' folder, a work folder, a file of raw 8-bit pixels (with the same picture beside it as
// .fits), its width and height, astrometry|astap, and table|image|parallel.
#include <QCoreApplication>
#include <QFile>
#include <cstdio>
#include <fitsio.h>
#include <stellarsolver.h>

int main(int argc, char **argv) {
    QCoreApplication application(argc, argv);
    const QString programs = argv[1], work = argv[2], kind = argv[6], mode = argv[7];
    QFile file(argv[3]);
    if (!file.open(QIODevice::ReadOnly)) return 2;
    const QByteArray pixels = file.readAll();

    FITSImage::Statistic image;
    image.width = atoi(argv[4]);
    image.height = atoi(argv[5]);
    image.dataType = TBYTE;
    image.size = image.samples_per_channel = pixels.size();

    StellarSolver solver(SOLVE, image, reinterpret_cast<const uint8_t *>(pixels.constData()));
    solver.setProperty("BasePath", work);
    solver.setProperty("FileToProcess", file.fileName() + ".fits");
    solver.setProperty("SolverType", kind == "astap" ? SOLVER_ASTAP : SOLVER_LOCALASTROMETRY);
    solver.setProperty("ExtractorType", mode == "image" ? EXTRACTOR_BUILTIN : EXTRACTOR_INTERNAL);
    ExternalProgramPaths paths;
    paths.solverPath = programs + "/solve-field";
    paths.wcsPath = programs + "/wcsinfo";
    paths.astapBinaryPath = programs + "/astap";
    solver.setExternalFilePaths(paths);
    solver.setIndexFolderPaths({programs + "/edge-retrieval-index"});
    Parameters parameters;
    parameters.multiAlgorithm = mode == "parallel" ? MULTI_SCALES : NOT_MULTI;
    solver.setParameters(parameters);
    QObject::connect(&solver, &StellarSolver::logOutput, [](QString line) { fprintf(stderr, "%s\n", qPrintable(line)); });

    FITSImage::wcs_point corner;
    if (!solver.solve() || !solver.pixelToWCS(QPointF(1, 1), corner)) return 1;
    const FITSImage::Solution found = solver.getSolution();
    printf("%f %f %f %f %f %f %f\n", found.ra, found.dec, found.pixscale, found.orientation, found.fieldWidth, corner.ra,
           corner.dec);
}
