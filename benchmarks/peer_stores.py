"""tracefield and each peer behind the same three calls, with their own defaults and no telemetry.

`vectors` turns a list of texts into an array. Each store returns the texts of its ten best hits.
"""

import itertools
import os
import tempfile

os.environ |= {"ANONYMIZED_TELEMETRY": "False", "MEM0_TELEMETRY": "False"}
os.environ["MEM0_DIR"] = tempfile.gettempdir()

TOP_K = 10
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Tracefield:
    def __init__(self, client):
        self.field = client.start("goal").field

    def load(self, texts, _):
        self.field.inject_many(texts, "writer")

    def inject(self, text):
        self.field.inject(text, "writer")

    def query(self, text):
        return [hit.text for hit in self.field.query(text, "reader", TOP_K)]


class Peer:
    def __init__(self, vectors):
        self.vectors, self.ids = vectors, itertools.count()

    def inject(self, text):
        self.load([text], self.vectors([text]))


class Chroma(Peer):
    def __init__(self, vectors, client):
        super().__init__(vectors)
        self.collection = client.get_or_create_collection(
            "texts", embedding_function=None, metadata={"hnsw:space": "cosine"}
        )

    @classmethod
    def persistent(cls, vectors, folder):
        import chromadb

        settings = chromadb.Settings(anonymized_telemetry=False)
        return cls(vectors, chromadb.PersistentClient(folder, settings))

    def load(self, texts, vectors):
        ids = [f"{os.getpid()}-{next(self.ids)}" for _ in texts]
        self.collection.add(ids, vectors, documents=texts)

    def query(self, text):
        return self.collection.query(self.vectors([text]), n_results=TOP_K)["documents"][0]


class Qdrant(Peer):
    def __init__(self, vectors):
        from qdrant_client import QdrantClient, models

        super().__init__(vectors)
        self.client, self.point = QdrantClient(":memory:"), models.PointStruct
        space = models.VectorParams(size=384, distance=models.Distance.COSINE)
        self.client.create_collection("texts", space)

    def load(self, texts, vectors):
        points = [
            self.point(id=next(self.ids), vector=vector.tolist(), payload={"text": text})
            for text, vector in zip(texts, vectors, strict=True)
        ]
        self.client.upsert("texts", points)

    def query(self, text):
        found = self.client.query_points("texts", self.vectors([text])[0], limit=TOP_K)
        return [point.payload["text"] for point in found.points]


class EmbeddingItself(Peer):
    """A peer that takes no vectors, and so is handed them through its embedding hook."""

    def load(self, texts, vectors):
        own, table = self.vectors, dict(zip(texts, vectors, strict=True))
        self.vectors = lambda asked: [table[text] for text in asked]
        for text in texts:
            self.inject(text)
        self.vectors = own

    def embed(self, texts):
        return [vector.tolist() for vector in self.vectors(list(texts))]


class LangGraph(EmbeddingItself):
    def __init__(self, vectors):
        from langgraph.store.memory import InMemoryStore

        super().__init__(vectors)
        self.store = InMemoryStore(index={"dims": 384, "embed": self.embed, "fields": ["text"]})

    def inject(self, text):
        self.store.put(("texts",), str(next(self.ids)), {"text": text})

    def query(self, text):
        return [
            item.value["text"] for item in self.store.search(("texts",), query=text, limit=TOP_K)
        ]


class Mem0(EmbeddingItself):
    """With `infer=False` it calls no LLM. Its default store is Qdrant's local mode, on disk."""

    def __init__(self, vectors, folder):
        from mem0 import Memory

        super().__init__(vectors)
        unused = {"provider": "openai", "config": {"api_key": "never used"}}
        store = {"path": f"{folder}/vectors", "embedding_model_dims": 384}
        self.memory = Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": f"{folder}/history.db",
            }
        )
        self.memory.embedding_model.embed = lambda text, *_: self.embed([text])[0]
        self.memory.embedding_model.embed_batch = lambda texts, *_: self.embed(texts)

    def inject(self, text):
        self.memory.add(text, user_id="team", infer=False)

    def query(self, text):
        found = self.memory.search(text, top_k=TOP_K, filters={"user_id": "team"}, threshold=0)
        return [result["memory"] for result in found["results"]]
