"""Each step against its peers, on descriptors of the given images."""

import warnings
from functools import cached_property

import cv2
import faiss
import numpy as np
from cyvlfeat.fisher import fisher
from cyvlfeat.sift import dsift
from cyvlfeat.vlad import vlad
from skimage.feature import fisher_vector
from sklearn.cluster import KMeans
from sklearn.feature_selection import mutual_info_classif
from sklearn.kernel_approximation import PolynomialCountSketch
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

import patchpool
from patchpool.datasets.decode import Reading
from patchpool.datasets.sources import load_image
from patchpool.kernels.gmm import Mixture, fit_mixture
from patchpool.kernels.kmeans import batches, kmeans
from patchpool.kernels.mutual_information import mutual_information
from patchpool.kernels.nearest import Codebook
from patchpool.kernels.normalise import unit_length
from patchpool.kernels.problem import Problem
from patchpool.kernels.sift import dense_sift
from patchpool.kernels.svm import svm_path
from patchpool.kernels.tensor_sketch import draw_hashes, tensor_sketch
from patchpool.runtime import parallel
from timing import OURS, Race, at_least, cosine
from vlfeat_gmm import vlfeat_mixture

warnings.filterwarnings("ignore", module="sklearn")


class Steps:
    """`entries` are labelled files, in a random order."""

    def __init__(self, entries):
        self.paths = [entry.file for entry in entries]
        self.labels = np.unique([entry.label for entry in entries], return_inverse=True)[1]
        self.rng = np.random.default_rng(0)

    @cached_property
    def sift_points(self):
        grids = [views[0][0].values for views in patchpool.DenseSift().transform(self.paths[:600])]
        points = np.concatenate([grid.reshape(-1, 128) for grid in grids])
        return unit_length(self.rng.permutation(points)[:500_000].astype(np.float32))

    @cached_property
    def activations(self):
        return patchpool.Activations(size=224).transform(self.paths[:1500])

    @cached_property
    def conv_points(self):
        return np.array([views[0][0].values for views in self.activations[:160]], "f4").reshape(
            -1, 512
        )

    @cached_property
    def encoder(self):
        return patchpool.VladFv().fit(self.activations[:500])

    @cached_property
    def vectors(self):
        return self.encoder.transform(self.activations)

    def sift(self):
        images = [np.asarray(load_image(path, Reading()).convert("L")) for path in self.paths[:200]]
        cv2.setNumThreads(1)
        extractor = cv2.SIFT_create()
        places = [
            [cv2.KeyPoint(x, y, 8 / 3, 0) for y in range(6, h - 6, 8) for x in range(6, w - 6, 8)]
            for h, w in (image.shape for image in images)
        ]

        def opencv():  # It counts orientations the other way round.
            found = np.vstack(
                [extractor.compute(*pair)[1] for pair in zip(images, places, strict=True)]
            )
            return found.reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)

        runners = {
            OURS: lambda: np.vstack([dense_sift(image, 4, 8).reshape(-1, 128) for image in images]),
            "cyvlfeat, fast": lambda: np.vstack(
                [dsift(image.astype("f4"), step=8, size=4, fast=True)[1] for image in images]
            ),
            "OpenCV (it smooths first)": opencv,
        }
        planes = 2 * 8 * 4 * sum(image.size for image in images)
        judge = at_least(0.8, cosine, "median cosine")
        return Race(
            f"Dense SIFT, {len(images)} images, one core", runners, 6, judge, bytes_moved=planes
        )

    def kmeans(self):
        points = self.sift_points[:200_000]

        def with_faiss():
            (model := faiss.Kmeans(128, 1024, niter=20)).train(points)
            return model.centroids

        def objective(centres):
            return faiss.knn(points, np.ascontiguousarray(centres), 1)[0].sum(dtype=float)

        runners = {
            OURS: lambda: kmeans(points, 1024, 20, np.random.default_rng(0)),
            "faiss": with_faiss,
            "scikit-learn": lambda: (
                KMeans(1024, init="random", n_init=1, max_iter=20).fit(points).cluster_centers_
            ),
        }
        judge = at_least(
            0.99, lambda ours, theirs: objective(theirs) / objective(ours), "their objective / ours"
        )
        return Race(
            f"k-means, {len(points):,} × 1,024, 20 rounds",
            runners,
            2,
            judge,
            20 * points.size * 1024,
        )

    def lsac(self):
        points = self.sift_points
        words = kmeans(points[:50_000], 1024, 5, self.rng)

        def ours():
            codebook = Codebook(words)
            return np.vstack(
                list(parallel.imap(lambda batch: codebook.nearest(batch, 5)[0], batches(points)))
            )

        runners = {OURS: ours, "faiss": lambda: faiss.knn(points, words, 5)[1]}
        judge = at_least(
            0.999, lambda a, b: (a[:, :, None] == b[:, None]).any(2).mean(), "same words"
        )
        return Race(
            f"5 nearest of 1,024 words, {len(points):,} descriptors",
            runners,
            1.5,
            judge,
            points.size * 1024,
        )

    def gmm(self):
        points = self.conv_points
        floor, centres = 1e-4 * float(points.var(axis=0).max()), kmeans(points, 64, 20, self.rng)
        start = fit_mixture(points, centres, 0, 1e-4)

        def with_sklearn():
            first = {
                "weights_init": start.priors,
                "means_init": start.means,
                "precisions_init": 1 / start.variances,
            }
            options = {
                "covariance_type": "diag",
                "reg_covar": floor,
                "max_iter": 20,
                "init_params": "random_from_data",
            }
            model = GaussianMixture(64, **options, **first).fit(points)
            return Mixture(model.weights_, model.means_, model.covariances_)

        def lead(ours, theirs):
            ones = np.ones(len(points), "f4")
            own, other = (
                mixture.moments(points, ones).log_likelihood for mixture in (ours, theirs)
            )
            return (own - other) / abs(other)

        runners = {
            OURS: lambda: fit_mixture(points, centres, 20, 1e-4),
            "scikit-learn": with_sklearn,
            "VLFeat": lambda: vlfeat_mixture(points, start, 20, floor),
        }
        judge = at_least(-0.01, lead, "our likelihood's lead")
        return Race(
            f"GMM, {len(points):,} × 512, 20 rounds", runners, 2, judge, 20 * 4 * points.size * 64
        )

    def aggregates(self):
        dictionary = self.encoder.dictionary_
        grids = np.array([views[0][0].values for views in self.activations]).reshape(-1, 512)
        grids = grids[: min(100, len(grids) // 784) * 784].reshape(-1, 28, 28, 512)  # As at 448 px.
        images = [[[self.activations[0][0][0]._replace(values=grid)]] for grid in grids]
        rows = grids.reshape(len(grids), -1, 512).astype("f4")
        parts = [
            part.astype("f4")
            for part in (dictionary.means, dictionary.variances, dictionary.priors)
        ]
        model = GaussianMixture(64, covariance_type="diag")
        model.means_, model.covariances_, model.weights_ = parts
        model.precisions_cholesky_ = parts[1] ** -0.5

        def with_vlfeat(points):
            nearest = np.eye(64, dtype="f4")[faiss.knn(points, dictionary.centres, 1)[1][:, 0]]
            vlad(points, dictionary.centres, nearest, square_root=True, normalize_components=True)
            return fisher(points, *parts, improved=True)[:32_768]

        runners = {
            OURS: lambda: self.encoder.transform(images)[:, 32_768:65_536],
            "scikit-image, Fisher alone": lambda: [
                fisher_vector(p, model, improved=True)[64:32_832] for p in rows
            ],
            "VLFeat": lambda: list(map(with_vlfeat, rows)),
        }
        judge = at_least(0.99, cosine, "cosine of the means' blocks")
        return Race(
            f"VLAD and Fisher, {len(rows)} × 784 VGG descriptors",
            runners,
            3,
            judge,
            5 * rows.size * 64,
        )

    def selection(self):
        vectors, labels = self.vectors[:, ::32].copy(), self.labels[: len(self.vectors)]
        runners = {
            OURS: lambda: mutual_information([(vectors, labels)], labels.max() + 1),
            "scikit-learn": lambda: mutual_info_classif(
                vectors > 0, labels, discrete_features=True
            ),
        }
        judge = at_least(
            -1e-9, lambda ours, theirs: -np.abs(ours - theirs).max(), "largest difference"
        )
        return Race(
            f"Mutual information, {vectors.shape}", runners, 50, judge, bytes_moved=vectors.nbytes
        )

    def sketch(self):
        blocks = self.vectors[:100, 32_768:].reshape(-1, 128, 512)
        hashes = draw_hashes(512, 8192, self.rng)
        peer = PolynomialCountSketch(n_components=8192).fit(blocks[0])
        peer.indexHash_, peer.bitHash_ = hashes
        runners = {
            OURS: lambda: list(
                parallel.imap(lambda own: tensor_sketch(own, *hashes, 8192), blocks)
            ),
            "scikit-learn": lambda: [peer.transform(own).sum(axis=0) for own in blocks],
        }
        judge = at_least(0.9999, cosine, "cosine")
        return Race(
            f"Tensor Sketch, {len(blocks)} Fisher vectors", runners, 3, judge, blocks.size * 256
        )

    def svm(self):
        vectors, labels = (
            self.vectors,
            np.unique(self.labels[: len(self.vectors)], return_inverse=True)[1],
        )
        members = np.arange(labels.max() + 1)[:, None] == labels

        def ours():
            [solution] = svm_path(Problem.of(vectors), members, np.ones(len(labels)), [1])
            return solution.hyperplanes(vectors)

        def with_sklearn():
            model = LinearSVC().fit(vectors, labels)
            return model.coef_, model.intercept_

        def objective(weights, biases):
            rows = slice(-len(weights), None)  # For two classes, LinearSVC fits only the second.
            scores = weights.astype("f4") @ vectors.T + biases[:, None]
            slack = (1 - np.where(members[rows], scores, -scores)).clip(min=0)
            return (((weights**2).sum(1) + biases**2) / 2 + (slack**2).sum(1)).mean()

        runners = {
            OURS: ours,
            "LinearSVC": with_sklearn,
        }
        judge = at_least(
            0.999,
            lambda ours, theirs: objective(*theirs) / objective(*ours),
            "their objective / ours",
        )
        title = f"SVM, {vectors.shape}, {len(members)} classes"
        return Race(title, runners, 10, judge, vectors.size * len(vectors) / 2)
